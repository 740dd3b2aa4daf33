<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model id="stored" name="stored">
    <annotation>
      <netuq:network xmlns:netuq="urn:netuq:network:1">{&quot;name&quot;: &quot;stored&quot;, &quot;dialect&quot;: &quot;netflux&quot;,
&quot;species&quot;: [
{&quot;id&quot;: &quot;A&quot;},
{&quot;id&quot;: &quot;C&quot;, &quot;y0&quot;: 0.2},
{&quot;id&quot;: &quot;B&quot;, &quot;tau&quot;: 3.0}],
&quot;reactions&quot;: [
{&quot;id&quot;: &quot;r1&quot;, &quot;reactants&quot;: [], &quot;product&quot;: &quot;A&quot;, &quot;w&quot;: 0.7},
{&quot;id&quot;: &quot;r2&quot;, &quot;reactants&quot;: [[&quot;A&quot;], [&quot;C&quot;, [&quot;not&quot;, 1]]], &quot;product&quot;: &quot;B&quot;, &quot;EC50&quot;: 0.4},
{&quot;id&quot;: &quot;r3&quot;, &quot;reactants&quot;: [[&quot;A&quot;, &quot;B&quot;, [&quot;or&quot;, 2]], [&quot;C&quot;, [&quot;not&quot;, 1]]], &quot;product&quot;: &quot;C&quot;}]}</netuq:network>
    </annotation>
    <listOfFunctionDefinitions>
      <functionDefinition id="saturation">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <lambda>
            <bvar>
              <ci> p </ci>
            </bvar>
            <bvar>
              <ci> e </ci>
            </bvar>
            <apply>
              <divide/>
              <apply>
                <times/>
                <apply>
                  <minus/>
                  <cn type="integer"> 1 </cn>
                  <ci> e </ci>
                </apply>
                <ci> p </ci>
              </apply>
              <apply>
                <plus/>
                <ci> e </ci>
                <apply>
                  <times/>
                  <apply>
                    <minus/>
                    <cn type="integer"> 1 </cn>
                    <apply>
                      <times/>
                      <cn type="integer"> 2 </cn>
                      <ci> e </ci>
                    </apply>
                  </apply>
                  <ci> p </ci>
                </apply>
              </apply>
            </apply>
          </lambda>
        </math>
      </functionDefinition>
      <functionDefinition id="hill">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <lambda>
            <bvar>
              <ci> x </ci>
            </bvar>
            <bvar>
              <ci> n </ci>
            </bvar>
            <bvar>
              <ci> EC50 </ci>
            </bvar>
            <apply>
              <ci> saturation </ci>
              <apply>
                <power/>
                <apply>
                  <min/>
                  <apply>
                    <max/>
                    <ci> x </ci>
                    <cn type="integer"> 0 </cn>
                  </apply>
                  <cn type="integer"> 1 </cn>
                </apply>
                <ci> n </ci>
              </apply>
              <apply>
                <power/>
                <ci> EC50 </ci>
                <ci> n </ci>
              </apply>
            </apply>
          </lambda>
        </math>
      </functionDefinition>
    </listOfFunctionDefinitions>
    <listOfCompartments>
      <compartment id="cell" spatialDimensions="3" size="1" units="litre" constant="true"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="A" name="A" compartment="cell" initialConcentration="0" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="C" name="C" compartment="cell" initialConcentration="0.2" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="B" name="B" compartment="cell" initialConcentration="0" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="w_r1" value="0.7" constant="true"/>
      <parameter id="w_r2" value="1" constant="true"/>
      <parameter id="w_r3" value="1" constant="true"/>
      <parameter id="n_r1" value="1.4" constant="true"/>
      <parameter id="n_r2" value="1.4" constant="true"/>
      <parameter id="n_r3" value="1.4" constant="true"/>
      <parameter id="EC50_r1" value="0.5" constant="true"/>
      <parameter id="EC50_r2" value="0.4" constant="true"/>
      <parameter id="EC50_r3" value="0.5" constant="true"/>
      <parameter id="ymax_A" value="1" constant="true"/>
      <parameter id="ymax_C" value="1" constant="true"/>
      <parameter id="ymax_B" value="1" constant="true"/>
      <parameter id="tau_A" value="1" constant="true"/>
      <parameter id="tau_C" value="1" constant="true"/>
      <parameter id="tau_B" value="3" constant="true"/>
    </listOfParameters>
    <listOfRules>
      <rateRule variable="A">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <divide/>
            <apply>
              <minus/>
              <apply>
                <times/>
                <ci> ymax_A </ci>
                <ci> w_r1 </ci>
              </apply>
              <ci> A </ci>
            </apply>
            <ci> tau_A </ci>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="C">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <divide/>
            <apply>
              <minus/>
              <apply>
                <times/>
                <ci> ymax_C </ci>
                <ci> w_r3 </ci>
                <apply>
                  <minus/>
                  <cn type="integer"> 1 </cn>
                  <apply>
                    <times/>
                    <apply>
                      <minus/>
                      <cn type="integer"> 1 </cn>
                      <apply>
                        <ci> hill </ci>
                        <ci> A </ci>
                        <ci> n_r3 </ci>
                        <ci> EC50_r3 </ci>
                      </apply>
                    </apply>
                    <apply>
                      <minus/>
                      <cn type="integer"> 1 </cn>
                      <apply>
                        <ci> hill </ci>
                        <ci> B </ci>
                        <ci> n_r3 </ci>
                        <ci> EC50_r3 </ci>
                      </apply>
                    </apply>
                  </apply>
                </apply>
                <apply>
                  <minus/>
                  <cn type="integer"> 1 </cn>
                  <apply>
                    <ci> hill </ci>
                    <ci> C </ci>
                    <ci> n_r3 </ci>
                    <ci> EC50_r3 </ci>
                  </apply>
                </apply>
              </apply>
              <ci> C </ci>
            </apply>
            <ci> tau_C </ci>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="B">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <divide/>
            <apply>
              <minus/>
              <apply>
                <times/>
                <ci> ymax_B </ci>
                <ci> w_r2 </ci>
                <apply>
                  <ci> hill </ci>
                  <ci> A </ci>
                  <ci> n_r2 </ci>
                  <ci> EC50_r2 </ci>
                </apply>
                <apply>
                  <minus/>
                  <cn type="integer"> 1 </cn>
                  <apply>
                    <ci> hill </ci>
                    <ci> C </ci>
                    <ci> n_r2 </ci>
                    <ci> EC50_r2 </ci>
                  </apply>
                </apply>
              </apply>
              <ci> B </ci>
            </apply>
            <ci> tau_B </ci>
          </apply>
        </math>
      </rateRule>
    </listOfRules>
  </model>
</sbml>
